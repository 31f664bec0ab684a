//! Tidy places for nodes: columns from right to left, each node near the inputs that it feeds.

use eframe::egui::{Pos2, pos2};

use super::cards::{Cards, HEADER, ROW, WIDTH};

const COLUMN: f32 = WIDTH + 62.0;
/// It leaves room for the time above a node.
const GAP: f32 = 24.0;
/// Bounds the work on a long chain, and ends it on a cycle.
const MOST_COLUMNS: usize = 64;

/// A place for each card that is `included`, with their top left at `corner`.
pub fn tidy(cards: &Cards, included: &[bool], corner: Pos2) -> Vec<Pos2> {
    let count = cards.all.len();
    let links: Vec<_> =
        cards.links.iter().filter(|link| included[link.from.card] && included[link.to.card]).collect();
    let mut columns = vec![0; count];
    let mut fed = vec![Vec::new(); count];
    for _ in 0..MOST_COLUMNS {
        let before = columns.clone();
        for link in links.iter().rev() {
            columns[link.from.card] =
                columns[link.from.card].max(columns[link.to.card] + 1).min(MOST_COLUMNS);
        }
        if columns == before {
            break;
        }
    }
    links.iter().for_each(|link| fed[link.from.card].push(link.to));
    let last = columns.iter().copied().max().unwrap_or(0);
    let mut tops = vec![0.0; count];
    for column in 0..=last {
        let wish = |card: usize| {
            let heights = fed[card].iter().map(|pin| tops[pin.card] + ROW * pin.port as f32);
            (heights.sum::<f32>() / fed[card].len().max(1) as f32, card)
        };
        let mut wishes: Vec<_> =
            (0..count).filter(|&card| included[card] && columns[card] == column).map(wish).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut free = f32::MIN;
        let mut pushed = 0.0;
        for &(wish, card) in &wishes {
            tops[card] = wish.max(free);
            free = tops[card] + cards.all[card].rect.height().max(HEADER) + GAP;
            pushed = pushed + tops[card] - wish;
        }
        // Stacking only pushes down, so the column comes back up by the mean of that.
        wishes.iter().for_each(|&(_, card)| tops[card] -= pushed / wishes.len() as f32);
    }
    let highest = (0..count).filter(|&card| included[card]).map(|card| tops[card]).fold(f32::MAX, f32::min);
    let place = |card: usize| {
        pos2(corner.x + COLUMN * (last - columns[card]) as f32, corner.y + tops[card] - highest).round()
    };
    (0..count).map(place).collect()
}
