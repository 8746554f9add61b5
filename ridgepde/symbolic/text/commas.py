"""Advice on a number that was written with commas."""

import re

THOUSANDS = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?(?![0-9])"


def comma_advice(number: str) -> str:
    """For digits with commas among them. 1,500 can be read in two ways, and gets both."""
    if not re.fullmatch(THOUSANDS, number):
        return f"{number:.40} looks like a number with a decimal comma; write {number.replace(',', '.'):.40}"
    advice = f"{number:.40} looks like a number with commas between its thousands; write {number.replace(',', ''):.40}"
    if number.count(",") == 1 and "." not in number:
        advice += f" (or {float(number.replace(',', '.')):g}, if that is a decimal comma)"
    return advice
