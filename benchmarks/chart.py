"""Draws the README's chart."""

from html import escape

LEFT, WIDTH, ROW, TOP = 130, 640, 22, 40


def bar_chart(title: str, gains: dict[str, float]) -> str:
    """An SVG with one bar for each gain, largest first."""
    unit, height = (WIDTH - LEFT - 60) / max(gains.values()), TOP + ROW * len(gains) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, gain) in enumerate(sorted(gains.items(), key=lambda item: -item[1])):
        y = TOP + ROW * row
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{gain * unit:.1f}" height="{ROW - 5}" fill="#2b6cb0"/>',
            f'<text x="{LEFT + gain * unit + 6:.1f}" y="{y + 13}">{gain:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
