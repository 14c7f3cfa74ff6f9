from django import template

register = template.Library()


@register.filter
def foreseen(seconds: float) -> str:
    """To two digits, since it is a prediction."""
    rounded = float(f"{seconds:.2g}")
    return f"{rounded:g} s" if rounded >= 1 else f"{rounded * 1000:g} ms"
