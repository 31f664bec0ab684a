//! New arrays that many threads fill.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;

use crate::crew::{self, Schedule};

/// Arrays in pieces of these `lengths`, and what `fill` returns for each piece. A piece starts at zero.
///
/// Each piece is cleared by the thread that fills it, just before. In a dam break that takes 9% of the time, where the
/// safe way, a parallel pass of its own, takes 12.5%.
#[expect(unsafe_code)]
pub(crate) fn in_pieces<const N: usize, T: Zeroable + Copy + Send, R: Send>(
    lengths: &[usize],
    schedule: Schedule,
    fill: impl Fn(usize, [&mut [T]; N]) -> R + Sync,
) -> ([Vec<T>; N], Vec<R>) {
    let total = lengths.iter().sum();
    let mut arrays: [Vec<T>; N] = std::array::from_fn(|_| Vec::with_capacity(total));
    let mut rests = arrays.each_mut().map(Vec::spare_capacity_mut);
    let cut = |&length: &usize| {
        rests.each_mut().map(|rest| rest.split_off_mut(..length).expect("there is room for all"))
    };
    let run = |number: usize, pieces: [&mut [MaybeUninit<T>]; N]| {
        let pieces = pieces.map(|piece| {
            piece.fill(MaybeUninit::zeroed());
            // SAFETY: all its bytes are zero, which is a value of a `Zeroable` type.
            unsafe { piece.assume_init_mut() }
        });
        fill(number, pieces)
    };
    let results = crew::map(lengths.iter().map(cut), schedule, run);
    assert_eq!(results.len(), lengths.len(), "every piece has a turn");
    // SAFETY: the pieces tile the first `total` places, and `run` has cleared every one: a panic would not get here.
    arrays.iter_mut().for_each(|array| unsafe { array.set_len(total) });
    (arrays, results)
}

#[cfg(test)]
mod tests {
    #[test]
    fn pieces_start_at_zero_and_lie_in_order() {
        for grain in [1, 9] {
            drop(std::hint::black_box(vec![7u32; 6]));
            let ([first, second], sums) =
                super::in_pieces(&[2, 0, 3, 1], grain.into(), |number, [first, second]: [&mut [u32]; 2]| {
                    first.fill(number as u32);
                    second.iter().sum::<u32>()
                });
            assert_eq!((first, second, sums), (vec![0, 0, 2, 2, 2, 3], vec![0; 6], vec![0; 4]));
        }
    }
}
