"""Finding things in a desktop's accessibility tree, over SSH: AT-SPI and UI Automation."""
