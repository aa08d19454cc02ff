// Adds STEP for each earlier call, which shows whether the design has stayed loaded.
static int calls;

extern "C" void scale(int *x, int *y) {
  for (int i = 0; i < 64; i++) y[i] = x[i] * FACTOR + calls * STEP;
  calls++;
}
