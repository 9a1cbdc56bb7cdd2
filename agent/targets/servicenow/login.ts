import { z } from 'zod';
import type { HttpRequest, Login } from '../../http/client.js';
import { HttpError } from '../../http/errors.js';
import { parseJsonOrNot } from '../../support/json.js';
import type { ServiceNowSettings } from './settings.js';

const granted = z.object({ access_token: z.string().regex(/^[\x21-\x7e]+$/) });

export const serviceNowLogin =
  ({ username, password, clientId = '', clientSecret }: ServiceNowSettings): Login =>
  async (send) => {
    if (!clientSecret) {
      const token = Buffer.from(`${username}:${password?.reveal()}`).toString('base64');
      const headers = { authorization: `Basic ${token}` };
      // The password is tried by itself, so that a wrong one is not sent until the account is locked.
      const query = { sysparm_limit: 1, sysparm_fields: 'sys_id' };
      await send({ path: '/api/now/v2/table/cmdb_rel_type', query, headers, accept: [403] });
      return { token, headers };
    }
    const form = { grant_type: 'client_credentials', client_id: clientId, client_secret: clientSecret.reveal() };
    const body: HttpRequest['body'] = {
      text: `${new URLSearchParams(form)}`,
      contentType: 'application/x-www-form-urlencoded',
    };
    const response = await send({ method: 'POST', path: '/oauth_token.do', body });
    const token = parseJsonOrNot(granted, response.text)?.access_token;
    // The answer is not quoted, since it may hold a token elsewhere.
    if (token === undefined)
      throw new HttpError("ServiceNow's answer to the login has no token.", {
        code: 'HTTP_BAD_ANSWER',
        hint: 'Check that the instance is awake, and that no sign-on page answers in its place.',
      });
    return { token, headers: { authorization: `Bearer ${token}` } };
  };
