import t from 'tap';
import { z } from 'zod';
import { operation, signedByCaller } from '../../dist/agent/operations/common/operation.js';
import { isConsoleName, operations, routedOperations } from '../../dist/agent/operations/operations.js';
import { ConsoleSite } from '../support/console-site.js';
import { TOKEN } from '../support/events.js';

const words = (text) => text.trim().split(/\s+/).sort();

t.test('what the network can reach, and with which role', async (t) => {
  const inConsole = Object.keys(operations).filter(isConsoleName).sort();
  const byRole = {};
  for (const name of inConsole) byRole[operations[name].role] = [...(byRole[operations[name].role] ?? []), name];
  t.strictSame(byRole, {
    viewer: words(`
        plan-summary plan-csv set-aside-page report-choices coverage-summary coverage-rows coverage-csv conflict-summary
        conflict-rows conflict-csv figure-rows figure-csv trend-summary trend-csv ci-history retirement-effect review-download
        status run-list run-show run-diff run-rejections chunk-show ci-list ci-relations explain review-page
        review-records decision-page mapping-list mapping-read mapping-preview ticket-page ticket-show topic-list
        topic-events listener-list event-queue-page dead-letter-page channel-list channel-try review-export
        change-page explain-past`),
    reviewer: words('bind bind-preview unpin split join pin revert review-decide review-import decision-withdraw'),
    admin: words(`
        plan-apply wave-check target-retry audit-page
        push replay staging-discard source-pause source-resume
        draft-check draft-preview draft-impact mapping-save ticket-create ticket-update topic-add topic-remove
        listener-add listener-remove event-queue-retry event-queue-discard dead-letter-retry dead-letter-discard
        channel-create channel-reshape channel-delete`),
    owner: words('token-list token-create token-revoke'),
  });
  t.strictSame(
    inConsole.filter((name) => operations[name].screen),
    words(`
        bind unpin plan-csv plan-summary listener-list
        split join pin review-decide review-import decision-withdraw mapping-save ticket-update channel-try
        channel-create revert`),
    'the screened ones',
  );
  const routes = routedOperations().map(({ name, role, route }) => `${route.method} ${route.path} ${name} ${role}`);
  t.strictSame(routes.sort(), [
    'get /api/audit api-audit admin',
    'get /api/changes change-page viewer',
    'get /api/cis api-cis viewer',
    'get /api/cis/{id} api-ci viewer',
    'get /api/cis/{id}/explanation api-explanation viewer',
    'get /api/events/dead-letters dead-letter-list viewer',
    'get /api/events/queue event-queue-list viewer',
    'get /api/reports/completeness report-completeness viewer',
    'get /api/reports/completeness/trend completeness-trend viewer',
    'get /api/reports/conflicts conflict-page viewer',
    'get /api/reports/coverage coverage-page viewer',
    'get /api/reports/freshness report-freshness viewer',
    'get /api/reports/freshness/trend freshness-trend viewer',
    'get /api/review api-review viewer',
    'get /api/review/{id} api-review-item viewer',
    'get /api/status status viewer',
    'post /api/events/dead-letters/discard dead-letter-discard admin',
    'post /api/events/dead-letters/retry dead-letter-retry admin',
    'post /api/events/queue/discard event-queue-discard admin',
    'post /api/events/queue/retry event-queue-retry admin',
    'post /api/identify identify viewer',
  ]);
});

t.test("a command that is no viewer's is on record, unless it only reads", async (t) => {
  const unrecorded = Object.keys(operations).filter((name) => operations[name].isChange === false);
  t.strictSame(
    unrecorded.sort(),
    words(`
        api-audit audit-list audit-page bind-preview changes decision-list doctor draft-check draft-impact draft-preview export
        profile report-conflicts report-coverage report-trend review-list review-show staged-run staging-list staging-show
        ticket-list token-list wave-check`),
  );
});

t.test('a definition is all that a route, its description and a call of the console need', async (t) => {
  const greet = {
    input: z.strictObject({ by: z.string() }),
    run: async (_, { by }) => ({ greeting: `Hello, ${by}` }),
  };
  const route = { method: 'post', path: '/api/greet', summary: 'Greets', output: z.object({ greeting: z.string() }) };
  const toys = {
    greet: operation({ ...greet, role: 'admin', screen: signedByCaller, route }),
    'greet-owner': operation({ ...greet, role: 'owner', inConsole: false, route: { ...route, path: '/api/owner' } }),
    'greet-locally': operation(greet),
  };
  Object.assign(operations, toys);
  t.teardown(() => {
    for (const name of Object.keys(toys)) delete operations[name];
  });
  t.throws(() => operation({ ...greet, route }), /needs a role/);

  const site = await ConsoleSite.start(t, {});
  const bearer = (token) => ({ authorization: `Bearer ${token}` });
  const tokenFor = async (name, role) => bearer((await site.call('token-create', { name, role })).token);
  const [owner, editor, reader] = [bearer(TOKEN), await tokenFor('ann', 'admin'), await tokenFor('bob', 'viewer')];
  const post = (path, headers) => site.send('POST', path, headers, { by: 'someone' });

  t.match(await post('/api/greet', editor), { status: 200, greeting: 'Hello, ann' });
  t.match(await post('/api/greet', reader), { status: 403, error: { code: 'READ_ONLY' } });
  t.match(await post('/api/greet', {}), { status: 401 });
  t.match(await post('/api/owner', editor), { status: 403, error: { code: 'NOT_OWNER' } });
  t.match(await post('/api/owner', owner), { status: 200, greeting: 'Hello, someone' });

  t.match(await site.ask('greet', {}, editor), { status: 200, result: { greeting: 'Hello, ann' } });
  t.match(await site.ask('greet', {}, reader), { status: 403 });
  t.match(await site.ask('greet-owner'), { status: 404 });
  t.match(await site.ask('greet-locally'), { status: 404 }, 'without a role, only commands can call it');

  const json = (required) => ({ content: { 'application/json': { schema: { required } } } });
  t.match((await site.send('GET', '/api/openapi.json', reader)).paths['/api/greet'].post, {
    operationId: 'greet',
    summary: 'Greets',
    requestBody: json(['by']),
    responses: { 200: json(['greeting']) },
  });
});
