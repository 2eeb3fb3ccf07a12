//! The names of the globals in which a kernel builds its TMA descriptors. Blocks lock their slots there with atomics,
//! but pass each other nothing.

pub const FOR_LOADS: &str = "loads$";
pub const FOR_STORES: &str = "stores$";

/// A pool's name is one of those prefixes, and then its kernel's name.
pub fn is_symbol(name: &str) -> bool {
    name.starts_with(FOR_LOADS) || name.starts_with(FOR_STORES)
}
