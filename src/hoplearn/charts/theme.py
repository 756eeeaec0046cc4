"""The colours and the style that all charts share."""

#: The colours of Okabe and Ito (2008), which readers with a colour vision deficiency can tell apart.
#: Their yellow is too pale for a line on white, and a dark purple takes its place.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#222222")
#: The model, a part of it or its interval, a baseline, and something to look at first.
MODEL, LIGHT, BASELINE, ALERT = PALETTE[0], "#a6d1ee", "#999999", PALETTE[5]
#: Text, and what is only there for context.
INK, FAINT = "#222222", "#cccccc"
#: The size of a panel's plot in pixels, without its axes and legend. It can be read on a phone.
PANEL_WIDTH, PANEL_HEIGHT = 340, 250

#: The Vega-Lite configuration that `save_chart` applies.
STYLE = {
    "background": "white",
    "padding": 16,
    "view": {"stroke": None, "continuousWidth": PANEL_WIDTH, "continuousHeight": PANEL_HEIGHT},
    "mark": {"color": MODEL},
    "text": {"color": INK},
    "range": {"category": list(PALETTE), "ramp": {"scheme": "viridis"}, "heatmap": {"scheme": "viridis"}},
    "title": {"anchor": "start", "frame": "group", "fontSize": 15, "subtitleColor": "#555", "offset": 10},
    "axis": {
        "gridColor": "#eee",
        "domainColor": "#bbb",
        "tickColor": "#bbb",
        "labelFontSize": 11,
        "labelSeparation": 8,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    },
    "axisDiscrete": {"ticks": False, "domain": False, "labelPadding": 5},
    "legend": {
        "labelFontSize": 11,
        "labelLimit": 300,
        "layout": {"bottom": {"margin": 24}},
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    },
    "concat": {"spacing": 36},
}
