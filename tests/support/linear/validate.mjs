// Checks requests to Linear, and the stand-in's answers, against its schema. Prints one line for each fault.
// Usage: node validate.mjs GRAPHQL_PACKAGE SCHEMA EXCHANGES
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [library, schemaFile, exchangesFile] = process.argv.slice(2);
const { buildSchema, parse, validate, executeSync, getVariableValues, NoDeprecatedCustomRule, specifiedRules } =
  createRequire(import.meta.url)(library);
const schema = buildSchema(readFileSync(schemaFile, "utf8"));

for (const { query, variables, data } of JSON.parse(readFileSync(exchangesFile, "utf8"))) {
  const document = parse(query);
  const [{ name, variableDefinitions }] = document.definitions;
  const errors = [...validate(schema, document, [...specifiedRules, NoDeprecatedCustomRule])];
  errors.push(...(getVariableValues(schema, variableDefinitions, variables).errors ?? []));
  if (errors.length === 0 && data !== null) {
    errors.push(...(executeSync({ schema, document, variableValues: variables, rootValue: data }).errors ?? []));
  }
  for (const error of errors) console.log(`${name.value}: ${error.message}`);
}
