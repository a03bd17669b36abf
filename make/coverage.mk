.PHONY: coverage

# Line coverage of csrc/. It takes minutes, so CI does not run it.
coverage: differential-cases $(if $(filter 1,$(CUDA)),cuda-double)
	@scripts/install-packages $(TEST_PACKAGES)
	@BUILD=$(BUILD) CUDA=$(CUDA) PEERS=$(PEERS) scripts/coverage
