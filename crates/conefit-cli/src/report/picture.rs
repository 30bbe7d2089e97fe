//! Maps and other pictures, embedded in the page.

use base64::prelude::{BASE64_STANDARD, Engine};
use conefit::io::Map;
use maud::{Html, html};

use super::{label, short};

/// The most pixels that the page keeps of a map.
pub(crate) const MAP_PIXELS: usize = 400 * 400;
/// A picture is shown about as large as a square with this side, within this width and height.
const SIDE: f64 = 270.0;
const LARGEST: (f64, f64) = (1140.0, 640.0);
/// A narrower legend would have no room for its numbers.
const NARROWEST: f64 = 130.0;

pub(crate) struct Picture {
    pub title: String,
    pub map: Map,
    /// What stands at the ends of the legend, if not the map's range.
    pub ends: Option<[String; 2]>,
}

impl Picture {
    pub(crate) fn draw(&self) -> Html {
        self.draw_at(1.0)
    }

    /// At this multiple of the usual size.
    pub(crate) fn draw_at(&self, size: f64) -> Html {
        let Self { title, map, ends } = self;
        let (width, height) = (map.width as f64, map.height as f64);
        let zoom =
            (size * SIDE / (width * height).sqrt()).min(LARGEST.0 / width).min(LARGEST.1 / height);
        let [width, height] = [width, height].map(|side| (side * zoom).round().max(8.0));
        let mut png = Vec::new();
        map.encode(&mut png).expect("a small picture fits in memory");
        let stops = (0..=8)
            .map(|stop| Map::colour(f64::from(stop) / 8.0))
            .map(|[r, g, b]| format!(",rgb({r} {g} {b})"));
        let ends = ends.clone().unwrap_or([map.range.0, map.range.1].map(|end| short(end, 3)));
        html! {
            figure.map style={ "width:" (width.max(NARROWEST)) "px" } {
                figcaption { (label(title)) }
                img alt=(label(title)) style={ "width:" (width) "px;aspect-ratio:" (width) "/" (height) }
                    src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) };
                .scale style={ "background:linear-gradient(90deg" (String::from_iter(stops)) ")" } {}
                .ends { @for end in ends { span { (end) } } }
            }
        }
    }
}
