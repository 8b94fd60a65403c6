"""Draws speed-ups as bars on a logarithmic axis, in SVG."""

import math

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 130, 50, 62, 11, 8
COLOURS = ["#2a6fb0", "#e08a1e", "#3b9c5a", "#8a5fb0"]


def draw(series: list[str], speedups: dict[str, list[float]]) -> str:
    """`speedups` has a value of each series for each workload."""
    everything = [value for values in speedups.values() for value in values]
    low, high = math.log(min(0.9 * min(everything), 1)), math.log(max(1.05 * max(everything), 2))
    pitch = BAR * len(series) + GAP
    bottom = TOP + pitch * len(speedups)

    def across(value: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * (math.log(value) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" dominant-baseline="middle" {style}>{words}</text>'

    def bar(x: float, y: float, length: float, colour: str) -> str:
        return f'<rect x="{x:.1f}" y="{y}" width="{length:.1f}" height="{BAR - 1}" fill="{colour}"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 26}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "Speed-up over the fastest of JAX, PyTensor, PyTorch and NumPy", 'font-size="14"'),
    ]
    for i, (label, colour) in enumerate(zip(series, COLOURS)):
        parts += [bar(LEFT + 100 * i, 36, BAR, colour), text(LEFT + 100 * i + 16, 41, label)]
    for tick in (step * 10**power for power in range(-1, 4) for step in (1, 2, 5)):
        if low <= math.log(tick) <= high:
            parts.append(f'<path d="M{across(tick)} {TOP - 4}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
            parts.append(text(across(tick), bottom + 12, f"{tick:g}x", 'text-anchor="middle"'))
    for row, (name, values) in enumerate(sorted(speedups.items(), key=lambda item: -item[1][0])):
        top = TOP + pitch * row
        parts.append(text(LEFT - 8, top + BAR * len(series) / 2, name, 'text-anchor="end"'))
        for i, (value, colour) in enumerate(zip(values, COLOURS)):
            start, end = sorted((across(1), across(value)))
            parts.append(bar(start, top + BAR * i, end - start, colour))
            parts.append(text(end + 4, top + BAR * (i + 0.5), f"{value:.3g}x", 'font-size="10"'))
    return "\n".join([*parts, "</svg>\n"])
