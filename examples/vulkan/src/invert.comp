// Turns grey pixels into their negatives, in place and four at a time.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer Image { uint words[]; };

void main() {
  uint index = gl_GlobalInvocationID.x;
  if (index < words.length()) {
    words[index] = ~words[index];
  }
}
