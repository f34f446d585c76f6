//! Kubernetes label selectors.

use serde_json::Value;

use super::read::{Reader, Setting, section};
use super::values::{Name, choice};
use crate::model::{Labels, Operator, Requirement, Selector};

choice! {
    impl Operator {
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
    }
}

section! {
    struct Expression {
        /// The label.
        "key" => key: Name,
        /// How the label is tested.
        "operator" => operator: Option<Operator>,
        /// The values for In and NotIn.
        "values" => values: Vec<String> = Vec::new(),
    }
}

impl Setting for Requirement {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let expression = Expression::read(value, reader)?;
        let operator = expression.operator?;
        let problem = match (operator, expression.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => "In and NotIn need at least one value",
            (Operator::Exists | Operator::DoesNotExist, false) => "Exists and DoesNotExist take no values",
            _ => return Some(Self { key: expression.key.0, operator, values: expression.values }),
        };
        reader.at("values", |reader| reader.refuse(problem))
    }

    fn schema() -> Value {
        Expression::schema()
    }
}

section! {
    struct SelectorSettings {
        /// Labels that must all be present with these values.
        "matchLabels" => labels: Labels = Labels::new(),
        /// Requirements that must all hold.
        "matchExpressions" => requirements: Vec<Requirement> = Vec::new(),
    }
}

impl Setting for Selector {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let SelectorSettings { labels, requirements } = SelectorSettings::read(value, reader)?;
        Some(Self { labels, requirements })
    }

    fn schema() -> Value {
        SelectorSettings::schema()
    }
}
