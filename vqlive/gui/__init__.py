"""The desktop application. No other package imports Qt or pyqtgraph."""
