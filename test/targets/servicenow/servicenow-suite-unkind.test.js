import t from 'tap';
import { UNKIND } from '../../simulators/servicenow.js';
import { cmdbSuite } from '../../support/cmdb-suite.js';
import { serviceNowForSuite } from '../../support/servicenow.js';

cmdbSuite(t, (t) => serviceNowForSuite(t, UNKIND));
