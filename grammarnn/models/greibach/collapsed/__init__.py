"""The model with its rule weights integrated out: seatings, their sampler, SMC and the filter."""
