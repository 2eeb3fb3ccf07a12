//! Tiles that lie too far into their view for TMA, which a warp then copies element by element.
//!
//! A view's extents and indices are unsigned, but the coordinates of `cp.async.bulk.tensor` are signed. Take a view of
//! 3,000,000,000 rows and a tile of 128. Tile 16,777,215 ends at row 2^31 - 1, and TMA copies it. The next one starts
//! at 2^31, which TMA takes for -2^31: a load would give zeros, and a store would fault.
//!
//! Nearly no program gets here, so the copy is one short loop that needs few registers. It is left out altogether
//! where the view's extents are known to be below 2^31, as they are in cuTile Python's programs.

use tilewright_ir::IntPredicate::{Uge, Ule, Ult};
use tilewright_ir::ops::{Fill, View};
use tilewright_ir::{Element, Kind, Rounding, Value};

use super::tile::ViewTile;
use crate::analysis::access::moved_tile;
use crate::analysis::ranges;
use crate::layout::WARP_SIZE;
use crate::thread::Thread;

/// The first coordinate that TMA reads as negative.
const COORDINATE_LIMIT: i64 = 1 << 31;

/// The elements of a tile that lie in one stretch of shared memory, numbered from 0.
pub struct Staged {
    pub start: Value,
    /// The index in the tile of element 0.
    pub first_index: Value,
    /// For each bit of an element's number, the bit of the tile's index that it sets.
    pub index_bits: Vec<u32>,
    /// For each bit of an element's number, what it XORs into the byte offset.
    pub offsets: Vec<u32>,
}

/// A tile that starts at a multiple of its size lies wholly on one side of 2^31. If that is the far side and the extent
/// is less, the tile is outside the view for TMA too.
fn is_never_far(extent: Value, step: usize, size: usize) -> bool {
    ranges::is_non_negative(extent) && step.is_multiple_of(size)
}

/// Whether TMA is right for every tile that a fill may copy.
pub fn is_always_near(fill: Fill) -> bool {
    let (steps, shape) = (fill.steps(), moved_tile(*fill).shape());
    let mut extents = View::of(fill.view()).extents().into_iter().enumerate();
    extents.all(|(dim, extent)| is_never_far(extent, steps[dim], shape[dim]))
}

/// Whether all of the tile's coordinates are below 2^31. It is `None` if TMA is right for every tile of the view.
fn is_near(t: &Thread, tile: &ViewTile) -> Option<Value> {
    let mut conditions = Vec::new();
    for (dim, extent) in tile.view.extents().into_iter().enumerate() {
        if is_never_far(extent, tile.steps[dim], tile.shape[dim]) {
            continue;
        }
        let last_near_origin = t.i32(COORDINATE_LIMIT - tile.shape[dim] as i64);
        conditions.push(Some(t.compare(Ule, tile.origins[dim], last_near_origin)));
    }
    t.all(conditions)
}

/// The part of an extent that TMA's coordinates can reach. A descriptor with more makes every copy fault on an H100.
/// `of_view` is the view's extent, from which the thread's `extent` has been made.
pub fn reachable_extent(t: &Thread, of_view: Value, extent: Value) -> Value {
    if ranges::is_non_negative(of_view) { extent } else { t.binary(Kind::MinUI, extent, t.i32(COORDINATE_LIMIT)) }
}

/// Runs `by_tma` if TMA can reach all the tiles, and `by_elements` if not.
pub fn choose<'a>(
    t: &Thread,
    tiles: impl IntoIterator<Item = &'a ViewTile>,
    by_tma: impl Fn(),
    by_elements: impl Fn(),
) {
    let Some(is_near) = t.all(tiles.into_iter().map(|tile| is_near(t, tile))) else { return by_tma() };
    t.branch(is_near, |is_near| {
        if is_near {
            by_tma();
        } else {
            by_elements();
        }
        Vec::new()
    });
}

/// Shares the staged elements among the warp's lanes. `copy` takes an element's shared address, its coordinates in
/// the view, and whether they are inside it.
fn for_each_element(t: &Thread, tile: &ViewTile, staged: &Staged, copy: impl FnOnce(Value, &[Value], Value)) {
    let count = t.i32(1 << staged.offsets.len());
    let emitted = t.counted_loop([t.lane(), count, t.i32(WARP_SIZE as i64)], &[], |number, _| {
        let index = t.or(t.linear(number, &staged.index_bits), staged.first_index);
        let mut coordinates = Vec::new();
        let mut is_inside = t.boolean(true);
        for (dim, extent) in tile.view.extents().into_iter().enumerate() {
            let coordinate = tile.coordinate(t, dim, index);
            let has_not_wrapped = t.compare(Uge, coordinate, tile.origins[dim]);
            let is_below_extent = t.compare(Ult, coordinate, t.one(extent));
            is_inside = t.and(t.and(has_not_wrapped, is_below_extent), is_inside);
            coordinates.push(coordinate);
        }
        let address = t.add(t.linear(number, &staged.offsets), staged.start);
        copy(address, &coordinates, is_inside);
        Vec::new()
    });
    t.forbid_unrolling(*emitted);
}

/// The whole warp fills a buffer as TMA would: swizzled, padded with zeros, and rounded if asked.
/// Afterwards any one lane may tell the buffer's readers.
pub fn load(t: &Thread, tile: &ViewTile, staged: &Staged, rounds_to_tf32: bool) {
    for_each_element(t, tile, staged, |address, coordinates, is_inside| {
        let mut values = t.branch(is_inside, |is_inside| match is_inside {
            true => vec![t.load(tile.pointer(t, coordinates), tile.word_type(t))],
            false => vec![t.bits(tile.word_type(t), 0)],
        });
        if rounds_to_tf32 {
            let single = t.reinterpret(values[0], t.ctx().number(Element::F32));
            values = t.narrow_floats(&[single], Element::TF32, Rounding::NearestEven);
        }
        t.store_shared(address, &values);
    });
    // wgmma reads the buffer in the async proxy, and TMA will write it there.
    t.proxy_fence(false);
    t.sync_warp();
}

/// The whole warp writes or adds staged elements to the view.
pub fn store(t: &Thread, tile: &ViewTile, staged: &Staged, adds: bool) {
    // The schedule has ordered this store as one in the async proxy, so it needs a proxy fence on either side.
    t.proxy_fence(true);
    for_each_element(t, tile, staged, |address, coordinates, is_inside| {
        t.when(is_inside, || tile.store_element(t, address, coordinates, adds));
    });
    t.proxy_fence(true);
}
