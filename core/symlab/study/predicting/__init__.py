"""Using a model on new rows: matching columns, predicting, and reading a calibration backwards."""
