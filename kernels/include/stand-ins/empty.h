// Stands in for a header that NVRTC has built in, or that has nothing for device code.
