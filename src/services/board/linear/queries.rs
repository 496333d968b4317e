//! Every request to Linear. Whatever varies goes in variables.
//!
//! Linear prices a query by the page sizes that it asks for, so those of a listing are small.

macro_rules! team {
    () => {
        "organization { urlKey }
        teams(first: 1, filter: {key: {eqIgnoreCase: $team}}) {
            nodes { id states(first: 100) { nodes { id name type position } } }
        }"
    };
}

macro_rules! issue {
    ($labels:literal, $relations:literal) => {
        concat!(
            "id identifier title url priority createdAt updatedAt archivedAt trashed
            team { id key } state { id name type }
            labels(first: ",
            $labels,
            ") { nodes { id name parent { name } } pageInfo { hasNextPage } }
            inverseRelations(first: ",
            $relations,
            ") { nodes { type issue { id } } pageInfo { hasNextPage } }"
        )
    };
}

macro_rules! history {
    () => {
        "nodes {
            createdAt updatedAt fromStateId toStateId fromTitle updatedDescription
            actor { isMe guest app } botActor { type } descriptionUpdatedBy { isMe guest app }
            addedLabels { id name parent { name } } removedLabels { id name parent { name } }
        }
        pageInfo { hasNextPage endCursor }"
    };
}

pub const TEAM: &str = concat!("query Team($team: String!) { viewer { name guest } ", team!(), " }");

/// With the team, so that a poll notices a renamed state at no further request.
pub const ISSUES: &str = concat!(
    "query Issues($team: String!, $filter: IssueFilter!, $after: String) { ",
    team!(),
    " issues(first: 25, filter: $filter, after: $after) { nodes { ",
    issue!(10, 10),
    " } pageInfo { hasNextPage endCursor } } }"
);

/// Archived issues too.
pub const INDEX: &str = "query Index($filter: IssueFilter!, $after: String) {
    issues(first: 100, filter: $filter, after: $after, includeArchived: true) {
        nodes {
            id identifier url updatedAt trashed team { id key } state { id name type }
            labels(first: 10) { nodes { id name parent { name } } }
        }
        pageInfo { hasNextPage endCursor }
    }
}";

pub const ISSUE: &str = concat!(
    "query Issue($id: String!) { issue(id: $id) { ",
    issue!(100, 250),
    " description integrationSourceType creator { isMe guest app } botActor { type }
    externalUserCreator { id } asksExternalUserRequester { id }
    history(first: 50) { ",
    history!(),
    " } } }"
);

pub const HISTORY: &str = concat!(
    "query History($id: String!, $after: String) { issue(id: $id) { history(first: 250, after: $after) { ",
    history!(),
    " } } }"
);

pub const COMMENTS: &str = "query Comments($id: String!, $after: String) {
    issue(id: $id) {
        comments(first: 100, after: $after) {
            nodes { id body createdAt quotedText user { id isMe guest app } botActor { type } externalUser { id } }
            pageInfo { hasNextPage endCursor }
        }
    }
}";

pub const MEMBERS: &str = "query Members($id: String!, $after: String) {
    team(id: $id) {
        members(first: 250, after: $after) { nodes { isMe guest app } pageInfo { hasNextPage endCursor } }
    }
}";

pub const FILED: &str = "query Filed($filter: IssueFilter!, $after: String) {
    issues(first: 50, filter: $filter, after: $after, includeArchived: true) {
        nodes { id url description createdAt archivedAt trashed }
        pageInfo { hasNextPage endCursor }
    }
}";

pub const LABELS: &str = "query Labels($filter: IssueLabelFilter!, $after: String) {
    issueLabels(first: 100, filter: $filter, after: $after) {
        nodes { id name parent { name } team { id key } }
        pageInfo { hasNextPage endCursor }
    }
}";

pub const CREATE_ISSUE: &str = "mutation CreateIssue($input: IssueCreateInput!) { issueCreate(input: $input) { success issue { url } } }";

pub const UPDATE_ISSUE: &str = "mutation UpdateIssue($id: String!, $input: IssueUpdateInput!) {
    issueUpdate(id: $id, input: $input) { success }
}";

pub const CREATE_COMMENT: &str =
    "mutation CreateComment($input: CommentCreateInput!) { commentCreate(input: $input) { success } }";

pub const CREATE_RELATION: &str = "mutation CreateRelation($input: IssueRelationCreateInput!) {
    issueRelationCreate(input: $input) { success }
}";

pub const CREATE_LABEL: &str =
    "mutation CreateLabel($input: IssueLabelCreateInput!) { issueLabelCreate(input: $input) { success } }";

pub const CREATE_STATE: &str = "mutation CreateState($input: WorkflowStateCreateInput!) {
    workflowStateCreate(input: $input) { success }
}";
