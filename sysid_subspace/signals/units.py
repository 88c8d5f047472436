"""What the names and units in a file say."""

import re
from numbers import Real

_SPELLINGS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec millis millisecond milliseconds",
    1e-6: "us µs μs usec micros microsecond microseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    86400.0: "day days",
    604800.0: "week weeks",
}
SECONDS = {word: factor for factor, words in _SPELLINGS.items() for word in words.split()}
COUNTERS = {"sample", "samples", "index", "k", "n", "step", "steps", "sequence", "counter"}

_TIMES = re.compile(
    r"time( ?stamp)?|date[ /]?time|tout|elapsed( time)?|tempo|zeit|temps|x value|samplinginstants"
)
_PERIODS = re.compile(r"ts|dt|delta x|[tx]inc|wf increment|sampl(e|ing) ?(interval|time|period)")
_RATES = re.compile(r"fs|sampl(e|ing) ?(rate|frequency)")
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3, "mhz": 1e6}
_UNITS = re.compile(
    r"[(\[].*[)\]]|[-1%°]|[mkµu]?(V|A|N|W|Hz|Pa|m3?|g|l|Nm|K|barg?)(/\w+\^?\d?)?|°?[CF]|rad(/s)?|"
    r"rpm|psi[ag]?|deg\w*(/s)?|volts?|amp(s|eres?)?|newtons?|percent|units?|counts?",
    re.I,
)


def folded(name: str) -> str:
    """A name without its letter case, spare spaces, or the comment mark that opens a header."""
    return re.sub(r"\s+", " ", re.sub(r"^[#%](?=\s*\w)", "", name)).strip().lower()


def split_unit(name: str) -> tuple[str, str]:
    """A name and its unit, from forms such as ``Speed (m/s)``, ``t [ms]`` and ``time_ms``."""
    if match := re.fullmatch(r"(.+?)\s*[(\[]\s*(\D[^()\[\]]*?)\s*[)\]]\s*", name):
        return match[1], match[2]
    match = re.fullmatch(
        r"(.+?)(?:\s+in\s+|\s*[_/,-]\s*|\s+|(?<=[a-z])(?=[A-Z])|(?<=^time))(\w+)", name
    )
    if match and match[2].lower() in SECONDS:
        return match[1], match[2]
    head, _, tail = name.rpartition("_")
    return (head, tail) if head and tail.lower() in SECONDS else (name, "")


def stem(name: str) -> str:
    """A name without its unit, the structs that it lies in, its letter case or underscores."""
    return folded(split_unit(name)[0].rpartition(".")[2].replace("_", " "))


def is_unit(text: str) -> bool:
    return text.lower() in SECONDS or _UNITS.fullmatch(text) is not None


def names_time(name: str) -> bool:
    return _TIMES.fullmatch(stem(name)) is not None


def names_period(name: str) -> bool:
    return _PERIODS.fullmatch(stem(name)) is not None


def stated_period(name: str, value: float, default_unit: float = 1.0) -> float | None:
    """The sampling time in seconds that a setting such as ``Ts (ms)`` or ``fs`` gives, if any."""
    unit = folded(split_unit(name)[1])
    if value > 0 and names_period(name) and (not unit or unit in SECONDS):
        return float(f"{value * SECONDS.get(unit, default_unit):.12g}")
    if value > 0 and _RATES.fullmatch(stem(name)) and unit in _HERTZ:
        return float(f"{1 / (value * _HERTZ[unit]):.12g}")
    return None


def seconds_in(time_unit: str | float) -> float:
    """The length of a unit that the user gave, by name or as a number of seconds."""
    # In a column's name, d is more often an axis than a day.
    seconds = (SECONDS | {"d": SECONDS["day"]}).get(str(time_unit).lower(), time_unit)
    if not isinstance(seconds, Real) or not 0 < float(seconds) < float("inf"):
        raise ValueError(
            "time_unit must be 'ns', 'us', 'ms', 's', 'min', 'h', 'days' or the seconds in one "
            f"tick, not {time_unit!r}"
        )
    return float(seconds)
