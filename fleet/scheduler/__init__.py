"""Groups, fan-out, batches, the failure budget, and gathering results."""
