//! Kubernetes label selectors.

use serde_json::Value;

use super::read::{Reader, Setting, choice, section};
use super::values::Name;
use crate::Labels;

choice! {
    enum Operator {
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

/// An expression whose values suit its operator.
#[derive(Clone, Debug)]
pub(crate) struct Requirement(Expression);

impl Setting for Requirement {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let expression = Expression::read(value, reader)?;
        let problem = match (expression.operator?, expression.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => "In and NotIn need at least one value",
            (Operator::Exists | Operator::DoesNotExist, false) => "Exists and DoesNotExist take no values",
            _ => return Some(Self(expression)),
        };
        reader.at("values", |reader| reader.refuse(problem))
    }

    fn schema() -> Value {
        Expression::schema()
    }
}

section! {
    /// An empty selector matches everything.
    struct Selector {
        /// Labels that must all be present with these values.
        "matchLabels" => labels: Labels = Labels::new(),
        /// Requirements that must all hold.
        "matchExpressions" => requirements: Vec<Requirement> = Vec::new(),
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        let holds = |Requirement(expression): &Requirement| {
            let value = labels.get(&expression.key.0);
            let listed = value.is_some_and(|value| expression.values.contains(value));
            expression.operator.is_some_and(|operator| match operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            })
        };
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value)) && self.requirements.iter().all(holds)
    }
}
