/* What the Makefile writes into the library. */
#ifndef LT_BUILT_IN_H
#define LT_BUILT_IN_H

/* Headers for NVRTC, by the names that include them. The first few stand in for the C library. */
extern const char *const lt_header_names[], *const lt_header_texts[];
extern const int lt_header_count, lt_libc_header_count;

/* Where the CUDA Toolkit was when the library was built. */
extern const char lt_toolkit_home[], lt_toolkit_includes[];

#endif
