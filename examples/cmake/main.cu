// Launches the kernel of ../cutile/saxpy.cu, and checks what it gives.

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "../cutile/saxpy.cu"

static void check(cudaError_t status) {
  if (status != cudaSuccess) {
    fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
    exit(1);
  }
}

int main() {
  const int n = 100000, tile = 512;
  const size_t bytes = n * sizeof(float);
  std::vector<float> host(n);
  std::iota(host.begin(), host.end(), 0);
  float *x, *y;
  for (float **array : {&x, &y}) {
    check(cudaMalloc(array, bytes));
    check(cudaMemcpy(*array, host.data(), bytes, cudaMemcpyHostToDevice));
  }

  saxpy<<<(n + tile - 1) / tile, 1>>>(2, x, y, n);
  check(cudaGetLastError());
  check(cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int i = 0; i < n; i++)
    wrong += host[i] != 3 * i;
  printf("%d of %d elements are wrong\n", wrong, n);
  return wrong != 0;
}
