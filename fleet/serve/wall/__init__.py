"""The wall: live screens in a browser, where a person can take a machine over."""
