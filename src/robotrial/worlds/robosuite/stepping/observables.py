"""Finding out whether an environment's observables can be measured on demand."""

from typing import Any


class _Cache(dict[str, Any]):
    """A cache of samples which notes that a sensor has looked for one in vain."""

    has_missed = False

    def __contains__(self, name: object) -> bool:
        is_there = super().__contains__(name)
        self.has_missed |= not is_there
        return is_there


def reads_earlier_samples(env: Any) -> bool:
    """Whether a sensor uses an observable that comes after it, and so gets that one's previous sample.

    NutAssembly's distance from the hand to a nut does. Its value then depends on when that sample was taken.
    """
    cache = _Cache()
    for name, observable in env._observables.items():
        if observable.is_enabled():
            cache[name] = observable._sensor(cache)
    return cache.has_missed
