"""Files of traces that are not JSON text. Each module gives the JSON records that they hold."""
