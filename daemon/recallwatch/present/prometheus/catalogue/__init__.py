"""Every figure and metric, declared once. The exporter, the report and the reference follow from here."""
