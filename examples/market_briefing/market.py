"""Made-up stand-ins for a price feed and a directory of brokers."""

PRICES = {"NVDA": 131.40, "KO": 70.15}
#: What a cache that was filled at the open still holds.
OPENING_PRICES = {"NVDA": 126.90, "KO": 70.00}

BROKERS = {"Ines": "B1", "Tomas": "B2"}
PROFILES = {"B1": {"sector": "chip makers"}, "B2": {"sector": "consumer staples"}}
