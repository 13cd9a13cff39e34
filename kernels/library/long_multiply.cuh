// A multiply with totals in f64. However long k is, it needs no split of k, and so no workspace.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/totals.cuh"

// Base is an FmaMultiply or an MmaMultiply.
template <typename Base>
struct LongMultiply : Base {
    template <typename Orders>
    DEVICE void add_stage(const typename Base::Stage& stage, int depth, Orders orders) {
        Base::add_stage(stage, depth, orders);
        totals.after_step(this->acc);
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, typename Base::Epilogue& epilogue,
                      const TensorMap& map) {
        totals.finish(this->acc);
        Base::store(p, work, epilogue, map);
    }

  private:
    Totals<decltype(Base::acc), Base::BK> totals;
};
