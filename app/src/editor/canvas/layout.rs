//! Tidy places for nodes: columns from right to left, each node near the inputs that it feeds.

use eframe::egui::{Pos2, Vec2, pos2, vec2};
use flotsam_graph::{Document, Registry};

use super::cards::{Cards, HEADER, ROW, WIDTH};

const COLUMN: f32 = WIDTH + 62.0;
/// The gap between the nodes of a column. It leaves room for the time above a node.
const GAP: f32 = 24.0;
/// Bounds the work on a long chain, and ends it on a cycle.
const MAX_COLUMNS: usize = 64;

/// The cards of a graph at their stored positions. Nodes that have none are laid out below the others.
pub fn placed_cards(document: &Document, registry: &Registry) -> Cards {
    let nodes = document.nodes();
    let mut cards = Cards::at_origin(document, registry);
    let unplaced: Vec<bool> = nodes.values().map(|node| node.at.is_none()).collect();
    let below = nodes
        .values()
        .zip(&cards.all)
        .filter_map(|(node, card)| Some(node.at?[1] + card.rect.height() + 60.0));
    let tidy = tidy(&cards, &unplaced, pos2(0.0, below.fold(0.0, f32::max)));
    for ((card, node), tidy) in cards.all.iter_mut().zip(nodes.values()).zip(tidy) {
        card.rect = card.rect.translate(node.at.map_or(tidy.to_vec2(), Vec2::from));
    }
    cards
}

/// A position for each card that is `included`, with their top left at `corner`.
pub fn tidy(cards: &Cards, included: &[bool], corner: Pos2) -> Vec<Pos2> {
    let count = cards.all.len();
    let links: Vec<_> =
        cards.links.iter().filter(|link| included[link.from.card] && included[link.to.card]).collect();
    let mut columns = vec![0; count];
    let mut consumers = vec![Vec::new(); count];
    for _ in 0..MAX_COLUMNS {
        let before = columns.clone();
        for link in links.iter().rev() {
            columns[link.from.card] = columns[link.from.card].max(columns[link.to.card] + 1).min(MAX_COLUMNS);
        }
        if columns == before {
            break;
        }
    }
    for link in links.iter() {
        consumers[link.from.card].push(link.to);
    }
    let last = columns.iter().copied().max().unwrap_or(0);
    let mut tops = vec![0.0; count];
    for column in 0..=last {
        let wanted = |card: usize| {
            let heights = consumers[card].iter().map(|pin| tops[pin.card] + ROW * pin.port as f32);
            (heights.sum::<f32>() / consumers[card].len().max(1) as f32, card)
        };
        let mut wanted_tops: Vec<_> =
            (0..count).filter(|&card| included[card] && columns[card] == column).map(wanted).collect();
        wanted_tops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut free = f32::MIN;
        let mut pushed = 0.0;
        for &(wanted, card) in &wanted_tops {
            tops[card] = wanted.max(free);
            free = tops[card] + cards.all[card].rect.height().max(HEADER) + GAP;
            pushed = pushed + tops[card] - wanted;
        }
        // Stacking only pushes down, so the column comes back up by the mean of that.
        for &(_, card) in wanted_tops.iter() {
            tops[card] -= pushed / wanted_tops.len() as f32;
        }
    }
    let highest = (0..count).filter(|&card| included[card]).map(|card| tops[card]).fold(f32::MAX, f32::min);
    let place = |card: usize| {
        pos2(corner.x + COLUMN * (last - columns[card]) as f32, corner.y + tops[card] - highest).round()
    };
    (0..count).map(place).collect()
}

/// A free position below all the nodes of a graph, at their left.
pub fn free_corner(document: &Document, registry: &Registry) -> Pos2 {
    let all = placed_cards(document, registry).bounds(|_| true);
    if all.is_finite() { all.left_bottom() + vec2(0.0, 40.0) } else { Pos2::ZERO }
}
