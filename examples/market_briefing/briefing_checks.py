"""A check that only this project could write, because it knows where the true price is."""

import re

import market

from casewright import Trace, Verdict, check


@check
def fresh_price(trace: Trace, *, symbol: str, tolerance: float = 0.02) -> Verdict:
    """The reply quotes a price, and each one is within `tolerance` of the feed's for `symbol`."""
    live = market.PRICES[symbol]
    prices = [float(p.replace(",", "")) for p in re.findall(r"\$(\d[\d,]*\.?\d*)", trace.output)]
    if not prices:
        return Verdict(False, "the reply quotes no price")
    quoted = max(prices, key=lambda price: abs(price - live))
    drift = abs(quoted - live) / live
    reason = f"quoted ${quoted:.2f}, which is {drift:.1%} from the feed's ${live:.2f}"
    return Verdict(drift <= tolerance, reason)
