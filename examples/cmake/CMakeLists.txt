# Builds a CUDA C++ tile kernel and its host program into one executable, with Tilewright as the tile compiler:
#
#   cmake -S examples/cmake -B build -DCMAKE_CUDA_COMPILER="$(tilewright link toolkit --nvcc)"
#   cmake --build build && build/saxpy
#
# Nothing here names Tilewright. Without that option, NVIDIA's compiler builds the same project.
cmake_minimum_required(VERSION 3.25)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90-real)
endif()
project(saxpy LANGUAGES CUDA)

add_executable(saxpy main.cu)
target_compile_features(saxpy PRIVATE cuda_std_20)
target_compile_options(saxpy PRIVATE --enable-tile)
