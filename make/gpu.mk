.PHONY: gpu-check

# For a machine with a card and perhaps no network, so this installs nothing.
gpu-check:
	@BUILD=$(BUILD) CC="$(CC)" CUDA_HOME=$(CUDA_HOME) PEERS=$(PEERS) scripts/gpu-check
