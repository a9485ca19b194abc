// The memory through which the blocks of one launch talk to each other. It starts as zeros, and
// every launch leaves it ready for the next, so nothing is cleared in between. Launches that share
// one must not overlap. A host gets one by loading `builtin:workspace`, as the address of the
// variable `workspace`.
#pragma once

struct Workspace {
  enum : unsigned { most_blocks = 2048, slots = 2048 };

  // Eight bytes that another block waits for. Each half travels in one word with a tag that says
  // whose it is, so no fence is needed, and no torn value can pass for a whole one.
  struct alignas(16) Slot {
    unsigned long long words[2];
  };

  struct OneForEachBlock {
    template <class T>
    __device__ volatile T* as() {
      return reinterpret_cast<T*>(bits);
    }

    unsigned long long bits[most_blocks];
  };

  unsigned count;       // Of blocks that have arrived, or of tiles that were taken.
  unsigned first_tile;  // Tiles are numbered on from launch to launch, so old slots never match.
  Slot tile_sums[slots];
  Slot running_sums[slots];
  OneForEachBlock partials;
  OneForEachBlock squares;  // Apart, since a reduce may come between normalize's two launches.
};
