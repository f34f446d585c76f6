//! Draws the allocation times as bars.

pub struct Point {
    pub series: String,
    pub size: usize,
    pub milliseconds: f64,
}

const LABEL_WIDTH: f64 = 250.0;
const BAR_WIDTH: f64 = 380.0;
const ROW: usize = 22;

/// One group of bars for each size, each group to its own scale.
pub fn svg(sizes: &[usize], points: &[Point]) -> String {
    let (mut body, mut y) = (String::new(), 0);
    for size in sizes {
        let group: Vec<_> = points.iter().filter(|point| point.size == *size).collect();
        let longest = group.iter().map(|point| point.milliseconds).fold(f64::MIN_POSITIVE, f64::max);
        y += ROW + 8;
        body += &format!("<text x=\"12\" y=\"{y}\" font-weight=\"bold\">One allocation among {size} Services</text>\n");
        for Point { series, milliseconds, .. } in group {
            y += ROW;
            let (width, colour) =
                (milliseconds / longest * BAR_WIDTH, if series.starts_with("vipam") { "#2a6fb0" } else { "#9a9a9a" });
            body += &format!("<text x=\"12\" y=\"{y}\">{series}</text>");
            body += &format!(
                "<rect x=\"{LABEL_WIDTH}\" y=\"{}\" width=\"{width:.1}\" height=\"15\" fill=\"{colour}\"/>",
                y - 12
            );
            body += &format!("<text x=\"{:.1}\" y=\"{y}\">{milliseconds:.1} ms</text>\n", LABEL_WIDTH + width + 6.0);
        }
    }
    let frame = format!("width=\"720\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\"", y + ROW);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {frame}>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}
