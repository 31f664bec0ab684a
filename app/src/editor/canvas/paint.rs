//! Draws what is in view of the nodes and wires, and describes it to tooltips and screen readers.

use std::collections::HashMap;

use eframe::egui::emath::TSTransform;
use eframe::egui::text::{LayoutJob, TextWrapping};
use eframe::egui::{
    self, Align2, Color32, CornerRadius, FontId, Pos2, Rect, Sense, Shape, Stroke, StrokeKind, Vec2, pos2,
    vec2,
};
use flotsam_graph::{Diagnostic, Lane, Phase};

use super::cards::{Card, CardKind, Cards, HEADER, INPUT, Link, Pin, ROW, WIDTH, curve};
use crate::editor::context::PanelContext;
use crate::editor::{fonts, theme, widgets};
use flotsam_jobs::units;

/// The zooms below which names, and then all other text, would be too small to read.
const MIN_ZOOM_FOR_NAMES: f32 = 0.2;
const MIN_ZOOM_FOR_DETAILS: f32 = 0.42;

/// One node's problems, timing and probe value.
#[derive(Default)]
struct NodeStatus<'a> {
    problems: Vec<&'a Diagnostic>,
    seconds: f64,
    is_on_gpu: bool,
    reading: Option<f64>,
}

/// How a piece of text is set. Lengths are in canvas units.
struct TextStyle {
    anchor: Align2,
    size: f32,
    colour: Color32,
    max_width: f32,
    max_rows: usize,
}

impl TextStyle {
    fn one_row(anchor: Align2, size: f32, colour: Color32, max_width: f32) -> Self {
        Self { anchor, size, colour, max_width, max_rows: 1 }
    }
}

pub struct GraphPainter<'a> {
    ui: &'a egui::Ui,
    painter: egui::Painter,
    to_screen: TSTransform,
    cards: &'a Cards,
    context: PanelContext<'a>,
    statuses: HashMap<&'a str, NodeStatus<'a>>,
    frame_seconds: f64,
}

impl<'a> GraphPainter<'a> {
    pub fn new(
        ui: &'a egui::Ui,
        area: Rect,
        to_screen: TSTransform,
        cards: &'a Cards,
        context: PanelContext<'a>,
    ) -> Self {
        let mut statuses = HashMap::<&str, NodeStatus>::new();
        let status = context.status;
        for (holder, problem) in
            status.diagnostics().filter_map(|problem| Some((context.scope.holder(problem.node()?)?, problem)))
        {
            statuses.entry(holder).or_default().problems.push(problem);
        }
        let repeated = status.pipeline.stages.iter().filter(|stage| stage.phase != Phase::Once);
        for (holder, stage) in repeated.filter_map(|stage| Some((context.scope.holder(&stage.node)?, stage)))
        {
            let node = statuses.entry(holder).or_default();
            node.seconds += stage.seconds.unwrap_or(0.0);
            node.is_on_gpu |= stage.placement.lane == Lane::Gpu;
        }
        for (name, value) in status.view.iter().flat_map(|view| &view.probes) {
            if let Some(node) = name.strip_prefix(&context.scope.prefix) {
                statuses.entry(node).or_default().reading = Some(*value);
            }
        }
        let frame_seconds = status.pipeline.frame_seconds(None);
        Self { ui, painter: ui.painter_at(area), to_screen, cards, context, statuses, frame_seconds }
    }

    /// The `marked` wires, which are about to change, are highlighted.
    pub fn paint(&self, marked: &[Link]) {
        let area = self.painter.clip_rect();
        let spacing = 80.0 * self.to_screen.scaling.max(0.3);
        self.painter.rect_filled(area, 0.0, theme::well());
        let grid = Stroke::new(1.0, theme::well().lerp_to_gamma(theme::line(), 0.25));
        let offset = self.to_screen.translation - area.min.to_vec2();
        let first = area.min + vec2(offset.x.rem_euclid(spacing), offset.y.rem_euclid(spacing));
        for line in 0..=(area.width() / spacing) as usize {
            self.painter.vline(first.x + spacing * line as f32, area.y_range(), grid);
        }
        for line in 0..=(area.height() / spacing) as usize {
            self.painter.hline(area.x_range(), first.y + spacing * line as f32, grid);
        }
        let view = self.to_screen.inverse() * area;
        let shown =
            || self.cards.all.iter().enumerate().filter(|(_, card)| card.rect.expand(60.0).intersects(view));
        for (_, card) in shown().filter(|(_, card)| card.is_annotation()) {
            self.annotation(card);
        }
        for link in &self.cards.links {
            let [from, to] = [link.from, link.to].map(|pin| self.cards.pin_position(pin));
            if Rect::from_two_pos(from, to).expand(60.0).intersects(view) {
                let colour = theme::of_port(self.cards.port(link.from).port_type).gamma_multiply(0.8);
                self.wire(from, to, if marked.contains(link) { theme::strong() } else { colour });
            }
        }
        for (index, card) in shown().filter(|(_, card)| !card.is_annotation()) {
            self.node(index, card);
        }
        for (_, card) in shown() {
            self.worst_problem(card);
        }
    }

    pub fn wire(&self, from: Pos2, to: Pos2, colour: Color32) {
        let pieces = (from.distance(to) * self.to_screen.scaling / 8.0).clamp(4.0, 28.0) as usize;
        let points = curve(from, to, pieces).map(|point| self.to_screen * point).collect();
        self.painter.add(Shape::line(points, Stroke::new((2.4 * self.to_screen.scaling).max(1.0), colour)));
    }

    fn text(&self, at: Pos2, text: &str, style: TextStyle) -> Rect {
        let TextStyle { anchor, size, colour, max_width, max_rows } = style;
        // Few sizes keep the glyph atlas small while zooming.
        let font = FontId::proportional((2.0 * size * self.to_screen.scaling).round().max(2.0) / 2.0);
        let mut job = LayoutJob::simple(
            fonts::in_drawing_order(&text.chars().take(2000).collect::<String>()),
            font,
            colour,
            0.0,
        );
        job.wrap = TextWrapping {
            max_width: (max_width * self.to_screen.scaling).round(),
            max_rows,
            break_anywhere: max_rows == 1,
            ..Default::default()
        };
        let galley = self.painter.layout_job(job);
        let rect = anchor.anchor_size(self.to_screen * at, galley.size());
        self.painter.galley(rect.min, galley, colour);
        rect
    }

    fn describe(
        &self,
        rect: Rect,
        id: impl std::hash::Hash + std::fmt::Debug,
        label: impl Fn() -> String,
    ) -> egui::Response {
        let response =
            self.ui.interact(rect.intersect(self.painter.clip_rect()), self.ui.id().with(id), Sense::hover());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, label()));
        response
    }

    fn outline(&self, card: &Card, unselected: Color32) -> Stroke {
        let worst = self
            .statuses
            .get(card.name.as_str())
            .and_then(|node| node.problems.iter().max_by_key(|problem| problem.severity()));
        if self.context.selection.contains(&card.name) {
            Stroke::new(2.0, theme::strong())
        } else {
            worst.map_or(Stroke::new(1.0, unselected), |worst| Stroke::new(2.0, theme::of_diagnostic(worst)))
        }
    }

    /// Draws a note or a frame.
    fn annotation(&self, card: &Card) {
        let (CardKind::Note(text, tint) | CardKind::Frame(text, tint)) = &card.kind else { return };
        let rect = self.to_screen * card.rect;
        let fill = theme::well().lerp_to_gamma(*tint, if card.is_frame() { 0.14 } else { 0.3 });
        self.painter.rect(rect, 5.0, fill, self.outline(card, tint.gamma_multiply(0.6)), StrokeKind::Outside);
        self.painter
            .line_segment([rect.max - vec2(11.0, 3.0), rect.max - vec2(3.0, 11.0)], Stroke::new(1.5, *tint));
        let rows = if card.is_frame() { 1 } else { ((card.rect.height() - 8.0) / 16.0).max(1.0) as usize };
        let words = if text.is_empty() { "Double-click to write" } else { text };
        let style = TextStyle {
            anchor: Align2::LEFT_TOP,
            size: if card.is_frame() { 15.0 } else { 13.0 },
            colour: if text.is_empty() { theme::faint() } else { theme::text() },
            max_width: card.rect.width() - 16.0,
            max_rows: rows,
        };
        self.text(card.rect.min + vec2(8.0, 5.0), words, style);
        self.describe(self.to_screen * card.hit_rect(), &card.name, || card.name.clone());
    }

    fn node(&self, index: usize, card: &Card) {
        let rect = self.to_screen * card.rect;
        let zoom = self.to_screen.scaling;
        let status = self.statuses.get(card.name.as_str());
        let radius = (5.0 * zoom) as u8;
        let header = rect.with_max_y(rect.top() + HEADER * zoom);
        if card.kind == CardKind::Group {
            self.painter.rect_filled(rect.translate(Vec2::splat(5.0 * zoom)), radius, theme::line());
        }
        let fill = if card.is_bypassed { theme::panel() } else { theme::raised() };
        self.painter.rect(rect, radius, fill, self.outline(card, theme::line()), StrokeKind::Outside);
        let tint = card
            .ports
            .iter()
            .rev()
            .flatten()
            .next()
            .map_or(theme::faint(), |port| theme::of_port(port.port_type));
        let top = CornerRadius { nw: radius, ne: radius, sw: 0, se: 0 };
        self.painter.rect_filled(
            header,
            top,
            theme::panel().lerp_to_gamma(tint, if card.is_bypassed { 0.08 } else { 0.38 }),
        );
        let is_viewed =
            self.context.viewed.and_then(|viewed| viewed.strip_prefix(&self.context.scope.prefix))
                == Some(&card.name);
        if is_viewed {
            self.painter.rect_stroke(
                rect.expand(4.0),
                radius + 3,
                Stroke::new(2.0, theme::accent()),
                StrokeKind::Outside,
            );
        }
        if zoom < MIN_ZOOM_FOR_NAMES {
            return;
        }
        let size = if zoom < MIN_ZOOM_FOR_DETAILS { 20.0 } else { 13.5 };
        let colour = if card.is_bypassed { theme::faint() } else { theme::strong() };
        let style = TextStyle::one_row(Align2::LEFT_CENTER, size, colour, WIDTH - 14.0);
        let name = self.text(card.rect.min + vec2(8.0, 0.5 * HEADER), &card.name, style);
        if card.is_bypassed {
            self.painter.hline(name.x_range(), name.center().y, Stroke::new(1.0, theme::text()));
        }
        self.describe(header, &card.name, || card.name.clone()).on_hover_ui(|ui| {
            ui.strong(format!("{}: {}", card.name, card.title));
            ui.label(card.help);
            for problem in status.iter().flat_map(|node| &node.problems).take(8) {
                ui.colored_label(theme::of_diagnostic(problem), problem.message());
            }
        });
        for pin in self.cards.pins(index) {
            self.pin(card, pin);
        }
        if let Some(status) = status.filter(|_| zoom >= MIN_ZOOM_FOR_DETAILS) {
            self.timing_and_reading(card, status);
        }
    }

    fn timing_and_reading(&self, card: &Card, status: &NodeStatus) {
        if status.seconds >= 1e-4 {
            let lane = if status.is_on_gpu { Lane::Gpu } else { Lane::Cpu };
            let share = units::share(status.seconds / self.frame_seconds);
            let text =
                format!("{}  {}  {share}", lane.name().to_uppercase(), units::milliseconds(status.seconds));
            let style = TextStyle::one_row(Align2::LEFT_BOTTOM, 11.0, theme::of_lane(lane), WIDTH);
            let rect = self.text(card.rect.min + vec2(2.0, -3.0), &text, style);
            self.describe(rect, (&card.name, "time"), || text.clone())
                .on_hover_text("Its device, its time in a frame, and its share of all the work");
        }
        if let Some(value) = status.reading {
            let at = pos2(card.rect.right() - 8.0, card.rect.top() + HEADER + 3.0 + 0.5 * ROW);
            let style = TextStyle::one_row(Align2::RIGHT_CENTER, 12.5, theme::text(), 0.55 * WIDTH);
            self.text(at, &widgets::reading(value), style);
        }
    }

    fn pin(&self, card: &Card, pin: Pin) {
        let port = self.cards.port(pin);
        let place = self.cards.pin_position(pin);
        let zoom = self.to_screen.scaling;
        let rect = Rect::from_center_size(self.to_screen * place, Vec2::splat(10.0 * zoom));
        let colour = theme::of_port(port.port_type);
        if port.many && pin.side == INPUT {
            self.painter.rect_filled(rect.expand2(vec2(-zoom, 2.0 * zoom)), 1.0, colour)
        } else {
            self.painter.circle_filled(rect.center(), 5.0 * zoom, colour)
        };
        if zoom >= MIN_ZOOM_FOR_DETAILS {
            let shift = if pin.side == INPUT { 10.0 } else { -10.0 };
            let anchor = if pin.side == INPUT { Align2::LEFT_CENTER } else { Align2::RIGHT_CENTER };
            let room =
                if card.ports[1 - pin.side].len() > pin.port { 0.5 * WIDTH - 9.0 } else { WIDTH - 20.0 };
            let style = TextStyle::one_row(anchor, 12.0, theme::faint(), room);
            self.text(place + vec2(shift, 0.0), &port.name, style);
            let label = || format!("{}.{} {}", card.name, port.name, ["input", "output"][pin.side]);
            self.describe(rect.expand(2.0), (&card.name, pin.side, pin.port), label).on_hover_ui(|ui| {
                ui.label(format!("{}. {}", theme::title(port.port_type.name), port.help));
                if port.many && pin.side == INPUT {
                    ui.weak("It takes any number of wires.");
                }
            });
        }
    }

    /// Writes a node's worst problem under it.
    fn worst_problem(&self, card: &Card) {
        let worst = self
            .statuses
            .get(card.name.as_str())
            .and_then(|node| node.problems.iter().rev().max_by_key(|problem| problem.severity()));
        if let Some(worst) = worst.filter(|_| self.to_screen.scaling >= MIN_ZOOM_FOR_DETAILS) {
            let backing = self.painter.add(Shape::Noop);
            let at = card.rect.left_bottom() + vec2(2.0, 6.0);
            let style = TextStyle {
                anchor: Align2::LEFT_TOP,
                size: 11.0,
                colour: theme::of_diagnostic(worst),
                max_width: 1.3 * WIDTH,
                max_rows: 3,
            };
            let rect = self.text(at, &format!("⚠ {}", worst.message()), style);
            self.painter
                .set(backing, Shape::rect_filled(rect.expand(2.0), 3.0, theme::well().gamma_multiply(0.9)));
        }
    }
}
