"""Streamlit's theme options. The visitor's system setting chooses light or dark."""

from covaudit.charts import palette

OPTIONS: dict[str, object] = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.5rem",
    "theme.headingFontSizes": ["1.85rem", "1.3rem", "1.1rem", "1rem", "1rem", "1rem"],
    "theme.headingFontWeights": [650, 600, 600, 600, 600, 600],
    "theme.metricValueFontSize": "1.7rem",
    "theme.paddingTop": "1rem",
    "theme.paddingBottom": "4rem",
    "theme.showWidgetBorder": True,
    "theme.linkUnderline": False,
    "theme.chartCategoricalColors": list(palette.CATEGORIES),
    "theme.light.primaryColor": "#1769aa",
    "theme.light.linkColor": "#1769aa",
    "theme.light.backgroundColor": "#ffffff",
    "theme.light.secondaryBackgroundColor": "#f5f7fa",
    "theme.light.textColor": "#1c2430",
    "theme.light.borderColor": "#dde2e9",
    "theme.dark.primaryColor": "#2b7dbd",
    "theme.dark.linkColor": "#6cb8f0",
    "theme.dark.backgroundColor": "#10151c",
    "theme.dark.secondaryBackgroundColor": "#1a212b",
    "theme.dark.textColor": "#e6eaf0",
    "theme.dark.borderColor": "#2d3744",
}
