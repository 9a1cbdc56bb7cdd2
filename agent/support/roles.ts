/** The roles that can be given to a token or a group. */
export const GRANTED_ROLES = ['viewer', 'reviewer', 'admin'] as const;

/** Each may do all that those before it may. The owner has `http.token`, or can run commands. */
export const ROLES = [...GRANTED_ROLES, 'owner'] as const;

export type GrantedRole = (typeof GRANTED_ROLES)[number];
export type Role = (typeof ROLES)[number];

export const suffices = (role: Role, needed: Role): boolean => ROLES.indexOf(role) >= ROLES.indexOf(needed);
