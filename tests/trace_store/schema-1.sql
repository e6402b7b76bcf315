-- A trace store as the first release wrote it. It is never edited.
PRAGMA application_id = 1129804915;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE contexts (
            number INTEGER PRIMARY KEY,
            digest BLOB NOT NULL UNIQUE,
            last_change INTEGER NOT NULL,
            body TEXT NOT NULL);
INSERT INTO "contexts" VALUES(1,X'E99C195A9B41B9CD1D347D86095B2C8E',1798691027698982,'{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},"scope":{}}');
CREATE TABLE counter (change INTEGER NOT NULL);
INSERT INTO "counter" VALUES(1798691027698983);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "notes" VALUES('retention','{"keep_days":400,"max_mb":2048}');
CREATE TABLE pruned (id TEXT NOT NULL UNIQUE);
CREATE TABLE records (
            trace INTEGER NOT NULL,
            key TEXT NOT NULL,
            kind TEXT NOT NULL,
            context INTEGER,
            body TEXT NOT NULL,
            UNIQUE (trace, key));
INSERT INTO "records" VALUES(1,'0000000000000102','span',1,'{"traceId":"abc00000000000000000000000000001","spanId":"0000000000000102","parentSpanId":"0000000000000101","name":"chat","startTimeUnixNano":"1790000000002000000","endTimeUnixNano":"1790000000003000000","attributes":[{"key":"openinference.span.kind","value":{"stringValue":"LLM"}},{"key":"llm.model_name","value":{"stringValue":"small"}}]}');
INSERT INTO "records" VALUES(1,'0000000000000103','span',1,'{"traceId":"abc00000000000000000000000000001","spanId":"0000000000000103","parentSpanId":"0000000000000101","name":"get_order","startTimeUnixNano":"1790000000003000000","endTimeUnixNano":"1790000000004000000","attributes":[{"key":"openinference.span.kind","value":{"stringValue":"TOOL"}},{"key":"tool.name","value":{"stringValue":"get_order"}},{"key":"input.value","value":{"stringValue":"{\"order_id\": \"B204\"}"}},{"key":"output.value","value":{"stringValue":"{\"status\": \"shipped\"}"}}]}');
INSERT INTO "records" VALUES(1,'0000000000000101','span',1,'{"traceId":"abc00000000000000000000000000001","spanId":"0000000000000101","name":"support","startTimeUnixNano":"1790000000001000000","endTimeUnixNano":"1790000000009000000","attributes":[{"key":"openinference.span.kind","value":{"stringValue":"AGENT"}},{"key":"input.value","value":{"stringValue":"Where is B204?"}},{"key":"output.value","value":{"stringValue":"It has shipped."}}]}');
INSERT INTO "records" VALUES(1,'score:8782e580db72','score',NULL,'{"name":"user_feedback","value":0.0,"feedback":{"feedback_id":"8782e580db72","rating":"negative","trace_id":"abc00000000000000000000000000001"}}');
CREATE TABLE traces (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            first_change INTEGER NOT NULL,
            change INTEGER NOT NULL UNIQUE,
            changed_at REAL NOT NULL);
INSERT INTO "traces" VALUES(1,'abc00000000000000000000000000001',1798691027698982,1798691027698983,1.79869102785959577564e+09);
CREATE INDEX faults ON records (key) WHERE kind = 'fault';
CREATE INDEX scores ON records (trace) WHERE kind = 'score';
COMMIT;
