use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Label, Severity};

/// Wide enough that a line of MLIR is seldom cut.
const WIDTH: usize = 160;

pub(super) fn render(diagnostic: &Diagnostic, colour: bool) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut title = level.primary_title(&diagnostic.message);
    if let Some(code) = &diagnostic.code {
        title = title.id(code);
    }
    let labels = diagnostic.labels.iter().enumerate();
    let group = Group::with_title(title)
        .elements(labels.flat_map(|(index, label)| quote(label, index == 0)))
        .elements(diagnostic.notes.iter().map(|it| Level::NOTE.message(it)))
        .elements(diagnostic.help.iter().map(|it| Level::HELP.message(it)));
    let renderer = if colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    renderer.term_width(WIDTH).render(&[group])
}

fn quote(Label { place, message }: &Label, primary: bool) -> Vec<Element<'_>> {
    let message = (!message.is_empty()).then_some(message.as_str());
    // A stored finding may have been edited, so the range is not taken on trust.
    if place.excerpt.is_empty() || place.excerpt.get(place.highlight.clone()).is_none() {
        let origin = Origin::path(&place.file).line(place.line);
        let mut elements = vec![origin.char_column(place.column).into()];
        elements.extend(message.map(|text| Level::NOTE.message(text).into()));
        return elements;
    }
    let kind = if primary {
        AnnotationKind::Primary
    } else {
        AnnotationKind::Context
    };
    let snippet = Snippet::source(&place.excerpt)
        .path(&place.file)
        .line_start(place.line)
        .annotation(kind.span(place.highlight.clone()).label(message));
    vec![snippet.into()]
}
