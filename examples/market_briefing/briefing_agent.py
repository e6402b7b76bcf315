"""An agent that briefs brokers, before and after three fixes. Rules stand in for its model."""

import re

import market

import casewright


@casewright.tool
def get_quote(symbol: str) -> float:
    return market.PRICES[symbol]


@casewright.tool
def identify_broker(message: str) -> str | None:
    return next((broker for name, broker in market.BROKERS.items() if name in message), None)


@casewright.tool
def get_profile(broker: str) -> dict:
    return market.PROFILES[broker]


class Fixed:
    def __init__(self):
        self.notes = {}

    def reply(self, message, session_id):
        if note := re.match(r"Note that (.+)", message):
            self.notes_for(session_id).append(note[1])
            return "Noted."
        if "my notes" in message:
            return " ".join(self.notes_for(session_id)) or "You have no notes."
        if symbol := next((symbol for symbol in market.PRICES if symbol in message), None):
            return f"{symbol} is at ${self.price(symbol):.2f}."
        if profile := self.profile(message):
            return f"Your briefing covers {profile['sector']}."
        return "Who am I speaking to?"

    def price(self, symbol):
        return get_quote(symbol)

    def profile(self, message):
        broker = identify_broker(message)
        return broker and get_profile(broker)

    def notes_for(self, session_id):
        return self.notes.setdefault(session_id, [])


class Buggy(Fixed):
    def price(self, symbol):
        return market.OPENING_PRICES[symbol]

    def profile(self, message):
        # To save time, it starts on the busiest broker's profile before it knows who is asking.
        guess = get_profile("B1")
        broker = identify_broker(message)
        return guess if broker == "B1" else broker and get_profile(broker)

    def notes_for(self, session_id):
        return self.notes.setdefault("everyone", [])


buggy = Buggy().reply
fixed = Fixed().reply
