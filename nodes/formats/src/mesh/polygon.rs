//! Polygons, concave ones too, to triangles.

use std::cmp::Ordering;

use glam::DVec3;

/// How far from its plane a corner of a flat polygon may be, as a share of the square root of twice its area.
const FLATNESS_TOLERANCE: f64 = 1e-4;
/// A side is straight at a corner if |a × b| / (|a|² + |b|²) is less than this, for the edges a and b that
/// meet there.
const STRAIGHTNESS_TOLERANCE: f64 = 1e-7;

/// Adds triangles that cover the polygon `corners` and face the way that it does: two fewer than it has
/// corners.
pub(super) fn triangulate(positions: &[DVec3], corners: &[u32], triangles: &mut Vec<[u32; 3]>) {
    if let &[a, b, c] = corners {
        return triangles.push([a, b, c]);
    }
    let count = corners.len();
    let point = |i: usize| positions[corners[i % corners.len()] as usize];
    let normal = (1..count).map(|i| (point(i) - point(0)).cross(point(i + 1) - point(0))).sum::<DVec3>();
    if !(1..count)
        .all(|i| (point(i) - point(0)).dot(normal).abs() <= FLATNESS_TOLERANCE * normal.length().powf(1.5))
    {
        return clip_ears(positions, corners, triangles);
    }
    // A flat polygon is cut the same from any corner and either way round, so that a repeat of it is found.
    let order = |&a: &usize, &b: &usize| {
        point(a).to_array().partial_cmp(&point(b).to_array()).unwrap_or(Ordering::Equal)
    };
    let first = (0..count).min_by(order).unwrap_or(0);
    let is_reversed = order(&(first + 1), &(first + count - 1)).is_gt();
    let before = triangles.len();
    let from_first: Vec<u32> =
        (0..count).map(|i| corners[(first + if is_reversed { count - i } else { i }) % count]).collect();
    clip_ears(positions, &from_first, triangles);
    if is_reversed {
        triangles[before..].iter_mut().for_each(|triangle| triangle.swap(1, 2));
    }
}

/// The triangles of a strip, which all face one way. Those that repeat a corner only join two strips, and are
/// left out.
pub(super) fn strip(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    let windows = corners.array_windows().enumerate();
    let triangles = windows.map(|(index, &[a, b, c])| if index % 2 == 0 { [a, b, c] } else { [a, c, b] });
    triangles.filter(|[a, b, c]| a != b && b != c && c != a)
}

/// A convex polygon becomes a fan. Any other is projected on its plane and has its ears clipped.
fn clip_ears(positions: &[DVec3], corners: &[u32], triangles: &mut Vec<[u32; 3]>) {
    let count = corners.len();

    // Relative to the first corner, so that products of far-away coordinates do not cancel.
    let point = |i: usize| positions[corners[i % count] as usize] - positions[corners[0] as usize];
    let normal = (1..count).map(|i| point(i).cross(point(i + 1))).sum::<DVec3>().normalize_or_zero();
    let turn_at = |[a, b, c]: [usize; 3]| {
        let first = point(b) - point(a);
        let second = point(c) - point(b);
        first.cross(second).dot(normal) / (first.length_squared() + second.length_squared())
    };
    let turns: Vec<f64> = (0..count).map(|i| turn_at([i + count - 1, i, i + 1])).collect();
    let mut ears = Vec::new();
    if normal != DVec3::ZERO && !turns.iter().all(|&turn| turn > STRAIGHTNESS_TOLERANCE) {
        // A corner in the middle of a straight side would make a triangle with no area.
        let kept: Vec<usize> = (0..count)
            .filter(|&i| {
                turns[i].abs() > STRAIGHTNESS_TOLERANCE
                    || !is_between(point(i + count - 1), point(i), point(i + 1))
            })
            .collect();
        let (u, v) = normal.any_orthonormal_pair();
        let flat: Vec<f64> = kept.iter().flat_map(|&i| [point(i).dot(u), point(i).dot(v)]).collect();
        let indices = earcutr::earcut(&flat, &[], 2).unwrap_or_default();
        ears = indices.as_chunks::<3>().0.iter().map(|ear| ear.map(|i| kept[i])).collect();
        let area = |&[a, b, c]: &[usize; 3]| (point(b) - point(a)).cross(point(c) - point(a)).dot(normal);
        if ears.iter().map(area).sum::<f64>() < 0.0 {
            ears.iter_mut().for_each(|ear| ear.swap(1, 2));
        }
        restore_skipped(&mut ears, count);
    }
    if ears.is_empty() {
        ears.extend((2..count).map(|i| [0, i - 1, i]));
    }
    triangles.extend(ears.iter().map(|ear| ear.map(|i| corners[i])));
}

fn is_between(before: DVec3, point: DVec3, after: DVec3) -> bool {
    (point - before).dot(after - point) > 0.0
}

/// Splits the ears whose outer edge passes over corners that no ear uses, or the next face would not meet it.
fn restore_skipped(ears: &mut Vec<[usize; 3]>, count: usize) {
    let mut is_used = vec![false; count];
    ears.iter().flatten().for_each(|&corner| is_used[corner] = true);
    let mut next = 0;
    while let Some(&ear) = ears.get(next) {
        let next_used =
            |from: usize| (1..count).map(|step| (from + step) % count).find(|&corner| is_used[corner]);
        let skips = |&[from, to, _]: &[usize; 3]| !is_used[(from + 1) % count] && next_used(from) == Some(to);
        match [ear, [ear[1], ear[2], ear[0]], [ear[2], ear[0], ear[1]]].into_iter().find(skips) {
            Some([from, to, opposite]) => {
                let skipped = (from + 1) % count;
                is_used[skipped] = true;
                ears[next] = [from, skipped, opposite];
                ears.push([skipped, to, opposite]);
            }
            None => next += 1,
        }
    }
}
