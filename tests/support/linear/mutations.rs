//! The mutations, with the refusals that Linear is known for.

use serde_json::{Value, json};

use super::execute::{Stop, not_found};
use super::workspace::{Actor, Workspace, list, new_id};

fn invalid(message: &str) -> Stop {
    Stop::Error("invalid input", message.into())
}

pub fn issue(workspace: &Workspace, id: &Value) -> Result<usize, Stop> {
    workspace.find(id.as_str().unwrap_or_default()).ok_or(not_found("Issue"))
}

pub fn apply(workspace: &mut Workspace, name: &str, arguments: &Value) -> Result<Value, Stop> {
    let input = &arguments["input"];
    let id = unused_id(workspace, &input["id"])?;
    let team = workspace.teams.iter().position(|team| team["id"] == input["teamId"]).ok_or(not_found("Team"));
    match name {
        "issueCreate" => {
            let team = team?;
            let fields = fields(workspace, &workspace.teams[team], &[], input)?;
            let at = workspace.create(Actor::Me, &id, team, fields);
            return Ok(json!({"success": true, "issue": workspace.issues[at]}));
        }
        "issueUpdate" => {
            let at = issue(workspace, &arguments["id"])?;
            let fields =
                fields(workspace, workspace.team_of(at), list(&workspace.issues[at]["labels"]), input)?;
            workspace.change(Actor::Me, at, fields);
        }
        "commentCreate" => {
            let at = issue(workspace, &input["issueId"])?;
            workspace.comment(Actor::Me, at, &id, input["body"].as_str().ok_or(invalid("body is missing"))?);
        }
        "issueRelationCreate" => {
            let (from, to) =
                (issue(workspace, &input["issueId"])?, issue(workspace, &input["relatedIssueId"])?);
            workspace.relate(&id, from, input["type"].as_str().unwrap(), to);
        }
        "issueLabelCreate" => {
            if workspace.labels.iter().any(|label| label["name"] == input["name"]) {
                return Err(invalid("duplicate label name"));
            }
            let owner = json!({"id": input["teamId"], "key": workspace.teams[team?]["key"]});
            workspace.labels.push(json!({"id": id, "name": input["name"], "parent": null, "team": owner}));
        }
        "workflowStateCreate" => {
            let states = workspace.teams[team?]["states"].as_array_mut().unwrap();
            if states.iter().any(|state| state["name"] == input["name"]) {
                return Err(invalid("duplicate workflow state name"));
            }
            states.push(
                json!({"id": id, "name": input["name"], "type": input["type"], "position": states.len()}),
            );
        }
        _ => return Err(Stop::Violation(format!("there is no mutation {name}"))),
    }
    Ok(json!({"success": true}))
}

fn unused_id(workspace: &Workspace, chosen: &Value) -> Result<String, Stop> {
    let Some(id) = chosen.as_str() else { return Ok(new_id()) };
    if !uuid::Uuid::try_parse(id).is_ok_and(|id| id.get_version_num() == 4) {
        return Err(Stop::Violation(format!("{id} is no UUID of version 4")));
    }
    let parts = workspace
        .issues
        .iter()
        .flat_map(|issue| list(&issue["comments"]).iter().chain(list(&issue["inverseRelations"])));
    match parts.chain(&workspace.issues).chain(&workspace.labels).any(|known| known["id"] == id) {
        true => Err(invalid("conflict on insert of the entity")),
        false => Ok(id.into()),
    }
}

fn fields(workspace: &Workspace, team: &Value, labels: &[Value], input: &Value) -> Result<Value, Stop> {
    let (mut fields, mut labels) = (json!({}), labels.to_vec());
    for (key, value) in input.as_object().unwrap() {
        match key.as_str() {
            "id" | "teamId" => {}
            "title" if !(1..=255).contains(&value.as_str().unwrap().chars().count()) => {
                return Err(invalid("title"));
            }
            "priority" if value.as_u64().is_none_or(|rank| rank > 4) => return Err(invalid("priority")),
            "title" | "description" | "priority" => fields[key] = value.clone(),
            "stateId" => {
                let state = list(&team["states"]).iter().find(|state| state["id"] == *value);
                fields["state"] = state.ok_or(not_found("WorkflowState"))?.clone();
            }
            "labelIds" | "addedLabelIds" => {
                for id in list(value) {
                    let label = workspace
                        .labels
                        .iter()
                        .find(|label| label["id"] == *id)
                        .ok_or(not_found("IssueLabel"))?;
                    labels.retain(|other| other != label);
                    labels.push(label.clone());
                }
            }
            "removedLabelIds" => labels.retain(|label| !list(value).contains(&label["id"])),
            _ => return Err(Stop::Violation(format!("there is no input {key}"))),
        }
    }
    fields["labels"] = labels.into();
    Ok(fields)
}
