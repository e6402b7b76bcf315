"""Measuring a suite: what damage its checks catch, and what traffic it lacks."""
