//! Label references and padding, whose size is known only after branch relaxation.

use super::encode::Cc;

/// A jump, with an optional condition. Distances are measured from its first byte.
#[derive(Clone, Copy)]
pub(crate) struct Reference(pub Option<Cc>);

impl Reference {
    #[inline]
    pub(crate) fn size(self, is_long: bool) -> u32 {
        if is_long { 5 + u32::from(self.0.is_some()) } else { 2 }
    }

    /// Whether the short form can encode `distance`.
    #[inline]
    pub(crate) fn is_in_range(self, distance: i32) -> bool {
        i8::try_from(distance - self.size(false) as i32).is_ok()
    }

    #[inline]
    pub(crate) fn write(self, bytes: &mut Vec<u8>, is_long: bool, distance: i32) {
        match (self.0, is_long) {
            (None, false) => bytes.push(0xeb),
            (None, true) => bytes.push(0xe9),
            (Some(condition), false) => bytes.push(0x70 | condition as u8),
            (Some(condition), true) => bytes.extend([0x0f, 0x80 | condition as u8]),
        }
        let from_end = (distance - self.size(is_long) as i32).to_le_bytes();
        if is_long { bytes.extend(from_end) } else { bytes.push(from_end[0]) }
    }
}

/// Fills with the multi-byte no-ops that Intel's manual recommends.
pub(crate) fn pad_with_nops(bytes: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend_from_slice(nop);
        count -= nop.len();
    }
}
