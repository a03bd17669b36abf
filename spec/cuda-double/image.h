/* The images that the stand-in for NVRTC gives to the stand-in for the driver: a real CUBIN, then
 * IMAGE_MARK, then the PTX of the same compile with its final zero. A real driver reads no further
 * than the ELF headers lead it. */
#ifndef CUDA_DOUBLE_IMAGE_H
#define CUDA_DOUBLE_IMAGE_H

#include <elf.h>
#include <stddef.h>
#include <string.h>

#define IMAGE_MARK "cuda-double PTX\n"

/* A CUBIN ends with one of its two tables of headers. */
static inline size_t image_cubin_size(const void *image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  size_t sections_end = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
  size_t segments_end = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
  return sections_end > segments_end ? sections_end : segments_end;
}

#endif
