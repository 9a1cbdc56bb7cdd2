<?xml version="1.0" encoding="UTF-8"?>
<!--
  ServiceNow's computers and servers, from the Table API. Its times are in UTC. An install status of 7 is Retired, and 100 is Absent.
  A CI whose correlation_id is cmdb-bridge is skipped, since it would keep itself alive.
-->
<integration xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="../mapping.xsd">
  <target_entities>
    <source_instance query-name="computers" root-element-name="Root">
      <target_entity name="Device" key="Root['sys_id']" observed-at="Root['last_discovered'] ? Root['last_discovered'].replace(' ', 'T') + 'Z' : null"
                     is-valid="Root['install_status'] !in ['7', '100'] &amp;&amp; Root['correlation_id'] != 'cmdb-bridge'">
        <target_mapping name="DisplayLabel" datatype="STRING" value="Root['name']"/>
        <target_mapping name="HostName" datatype="STRING" value="Root['fqdn'] ?: Root['name']"/>
        <target_mapping name="DomainName" datatype="STRING" value="Root['dns_domain']"/>
        <target_mapping name="SerialNumber" datatype="STRING" value="Root['serial_number']"/>
        <target_mapping name="AssetTag" datatype="STRING" value="Root['asset_tag']"/>
        <target_mapping name="MacAddresses" datatype="STRING_LIST"
                        value="[Root, Root['adapters'].findAll { it['install_status'] != '100' }].flatten()*.getAt('mac_address').unique()"/>
        <target_mapping name="IpAddresses" datatype="STRING_LIST"
                        value="[Root, Root['adapters'].findAll { it['install_status'] != '100' }].flatten()*.getAt('ip_address').unique()"/>
        <target_mapping name="Vendor" datatype="STRING" value="Root['manufacturer.name']"/>
        <target_mapping name="Model" datatype="STRING" value="Root['model_id.name']"/>
        <target_mapping name="OsName" datatype="STRING" value="Root['os']"/>
        <target_mapping name="OsVersion" datatype="STRING" value="Root['os_version']"/>
        <target_mapping name="MemorySize" datatype="INTEGER" value="Root['ram']"/>
        <target_mapping name="Description" datatype="STRING" value="Root['short_description']"/>
        <target_mapping name="Location" datatype="STRING" value="Root['location.name']"/>
        <target_mapping name="Owner" datatype="STRING" value="Root['assigned_to.email']"/>
        <target_mapping name="SupportGroup" datatype="STRING" value="Root['support_group.name']"/>
      </target_entity>
    </source_instance>
  </target_entities>
</integration>
