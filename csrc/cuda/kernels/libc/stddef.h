/* NVRTC has size_t built in. */
