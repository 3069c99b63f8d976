"""Prices and windows of models: from the config, else from the list that genai-prices ships."""

from functools import cached_property
from typing import Any

from ape.config import ModelSettings
from ape.model import Model
from ape.record import Usage


class Profile:
    """What is known of one model. The list is loaded on first need, and never downloaded."""

    def __init__(self, model: Model, settings: ModelSettings) -> None:
        self._model = model
        self._settings = settings

    @property
    def window(self) -> int | None:
        return self._model.window or (self._listed and self._listed[1].context_window)

    def price(self, usage: Usage) -> float | None:
        """Dollars for one call, if the price is known."""
        if prices := self._settings.prices:
            cached = prices.input if prices.cached_input is None else prices.cached_input
            fresh = (usage.input_tokens - usage.cached_tokens) * prices.input
            made = usage.output_tokens * prices.output
            return (fresh + usage.cached_tokens * cached + made) / 1e6
        if self._model.free:
            return 0.0
        if not self._listed:
            return None
        from genai_prices import Usage as Tokens

        provider, listing = self._listed
        tokens = Tokens(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        try:
            return float(listing.calc_price(tokens, provider).total_price)
        except ValueError:  # counts that contradict each other
            return None

    @cached_property
    def _listed(self) -> Any:
        vendor = self._model.vendor
        if vendor == "" or self._model.free:
            return None
        from genai_prices.data_snapshot import get_snapshot

        id, url = (None, vendor) if vendor and "://" in vendor else (vendor, None)
        # A gateway that the list does not know is taken to charge what the model's maker does.
        for place in dict.fromkeys([(id, url), (id, None)]):
            try:
                return get_snapshot().find_provider_model(self._settings.name, None, *place)
            except LookupError:
                continue
        return None
