/* An engine's interleaved vertex buffer. It knows nothing of Lua. */
#include <stdint.h>
#include <stdlib.h>

typedef struct vertex {
  float position[2], velocity[2];
  uint8_t colour[4];
} vertex;

vertex *vertex_buffer_new(int count) { return calloc((size_t)count, sizeof(vertex)); }
void vertex_buffer_free(vertex *vertices) { free(vertices); }

/* Adds each vertex's light to an RGB image of the unit square. */
void vertex_buffer_draw(const vertex *vertices, int count, float *image, int width, int height) {
  for (const vertex *v = vertices; v < vertices + count; v++) {
    float x = v->position[0] * (float)width, y = (1 - v->position[1]) * (float)height;
    if (!(x >= 0 && x < (float)width && y >= 0 && y < (float)height)) continue;
    float *pixel = image + 3 * ((int64_t)y * width + (int64_t)x);
    for (int channel = 0; channel < 3; channel++) pixel[channel] += (float)v->colour[channel] / 255;
  }
}
