// Debian builds LLVM against glibc 2.36, and this is the one function of that version that LLVM calls. With a copy of
// our own, the executables also run on Ubuntu 22.04.

#include <sys/random.h>

extern "C" __attribute__((visibility("hidden"))) unsigned arc4random() {
  unsigned number = 0;
  if (getentropy(&number, sizeof number) != 0)
    __builtin_trap();
  return number;
}
