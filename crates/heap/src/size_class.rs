//! The cell sizes that blocks serve.

const SIZES: [u16; SizeClass::COUNT - 1] = [
    16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 272, 336, 416, 528, 672, 832, 1040, 1336, 1688, 2136,
    2672, 3208, 4016, 5352, 8032,
];

/// Larger cells are allocated one by one.
pub const MAX_SMALL_SIZE: usize = SIZES[SIZES.len() - 1] as usize;

static CLASS_BY_WORDS: [u8; MAX_SMALL_SIZE / 8 + 1] = {
    let mut table = [0; MAX_SMALL_SIZE / 8 + 1];
    let (mut words, mut class) = (0, 0);
    while words < table.len() {
        if words * 8 > SIZES[class] as usize {
            class += 1;
        }
        table[words] = class as u8;
        words += 1;
    }
    table
};

/// One of the cell sizes that blocks serve.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct SizeClass(u8);

impl SizeClass {
    pub(crate) const COUNT: usize = 30;
    /// Cells that have [32-bit ids](crate::compact).
    pub const COMPACT: SizeClass = SizeClass(SIZES.len() as u8);

    /// The smallest class whose cells hold `size` bytes, or `None` above [`MAX_SMALL_SIZE`].
    #[inline(always)]
    pub const fn of(size: usize) -> Option<SizeClass> {
        match size {
            0..=16 => Some(SizeClass(0)),
            17..=64 => Some(SizeClass((size.div_ceil(8) - 2) as u8)),
            65..=MAX_SMALL_SIZE => Some(SizeClass(CLASS_BY_WORDS[size.div_ceil(8)])),
            _ => None,
        }
    }

    #[inline(always)]
    pub const fn cell_size(self) -> usize {
        if self.0 == Self::COMPACT.0 { 96 } else { SIZES[self.0 as usize] as usize }
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}
