CREATE TABLE orders (
    id TEXT PRIMARY KEY,
    item TEXT NOT NULL,
    paid REAL NOT NULL,
    shipping REAL NOT NULL,
    status TEXT NOT NULL,
    updated_at TEXT NOT NULL
);
CREATE TABLE refunds (
    id INTEGER PRIMARY KEY,
    order_id TEXT NOT NULL REFERENCES orders,
    amount REAL NOT NULL,
    reason TEXT,
    created_at TEXT NOT NULL
);
INSERT INTO orders VALUES
    ('A117', 'kettle', 30.0, 4.5, 'refunded', '2025-03-02T10:00:00'),
    ('B204', 'teapot', 42.5, 4.5, 'delivered', '2025-05-20T14:30:00'),
    ('C310', 'mug', 12.0, 2.0, 'delivered', '2025-05-28T09:10:00');
INSERT INTO refunds VALUES (1, 'A117', 30.0, 'It leaks', '2025-03-02T10:00:00');
