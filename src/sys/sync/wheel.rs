//! An array that any index wraps around, as the packet indices of a queue do around its ring.

// The mask, not the compiler, proves that an index is within the array.
#![allow(unsafe_code)]

pub struct Wheel<T> {
    items: Box<[T]>,
    mask: usize,
}

impl<T: Default> Wheel<T> {
    /// `size` is a power of two.
    pub fn new(size: usize) -> Self {
        assert!(size.is_power_of_two());
        Self {
            items: std::iter::repeat_with(T::default).take(size).collect(),
            mask: size - 1,
        }
    }

    #[inline(always)]
    pub fn at(&self, index: u64) -> &T {
        // SAFETY: the mask is the last index.
        unsafe { self.items.get_unchecked(index as usize & self.mask) }
    }
}
